# A minimal ControlPlaneComponent for the sandbox: it validates nothing. Never apply it to a real cluster.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controlplanecomponents.hypershift.openshift.io
spec:
  group: hypershift.openshift.io
  scope: Namespaced
  names:
    kind: ControlPlaneComponent
    plural: controlplanecomponents
    shortNames: [cpc]
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Version, type: string, jsonPath: .status.version}
        - {name: Available, type: string, jsonPath: '.status.conditions[?(@.type=="Available")].status'}
        - {name: RolloutComplete, type: string, jsonPath: '.status.conditions[?(@.type=="RolloutComplete")].status'}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="RolloutComplete")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
