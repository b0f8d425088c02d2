# A minimal MachineDeployment for the sandbox: it validates nothing. Never apply it to a real cluster.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machinedeployments.cluster.x-k8s.io
spec:
  group: cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: MachineDeployment
    plural: machinedeployments
    shortNames: [md]
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
      additionalPrinterColumns:
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Updated, type: integer, jsonPath: .status.upToDateReplicas}
        - {name: Version, type: string, jsonPath: .spec.template.spec.version}
        - {name: UserData, type: string, jsonPath: .spec.template.spec.bootstrap.dataSecretName}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
