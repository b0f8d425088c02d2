# A minimal HostedCluster for the sandbox: it validates nothing. Never apply it to a real cluster.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostedclusters.hypershift.openshift.io
spec:
  group: hypershift.openshift.io
  scope: Namespaced
  names:
    kind: HostedCluster
    plural: hostedclusters
    shortNames: [hc]
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Platform, type: string, jsonPath: .spec.platform.type}
        - {name: Version, type: string, jsonPath: .status.version.desired.version}
        - {name: TrustBundle, type: string, jsonPath: .spec.additionalTrustBundle.name}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
