# A minimal NodePool for the sandbox: it validates nothing. Never apply it to a real cluster.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.hypershift.openshift.io
spec:
  group: hypershift.openshift.io
  scope: Namespaced
  names:
    kind: NodePool
    plural: nodepools
    shortNames: [np]
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
      additionalPrinterColumns:
        - {name: Cluster, type: string, jsonPath: .spec.clusterName}
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Current, type: integer, jsonPath: .status.replicas}
        - {name: Version, type: string, jsonPath: .status.version}
        - {name: UpdatingConfig, type: string, jsonPath: '.status.conditions[?(@.type=="UpdatingConfig")].status'}
        - {name: ValidTrustBundle, type: string, jsonPath: '.status.conditions[?(@.type=="ValidTrustBundle")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
