# A minimal HostedControlPlane for the sandbox: it validates nothing. Never apply it to a real cluster.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostedcontrolplanes.hypershift.openshift.io
spec:
  group: hypershift.openshift.io
  scope: Namespaced
  names:
    kind: HostedControlPlane
    plural: hostedcontrolplanes
    shortNames: [hcp]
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
        - {name: InfrastructureReady, type: string, jsonPath: '.status.conditions[?(@.type=="InfrastructureReady")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
