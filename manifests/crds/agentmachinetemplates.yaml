# A minimal AgentMachineTemplate for the sandbox: it validates nothing. Never apply it to a real cluster.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentmachinetemplates.capi-provider.agent-install.openshift.io
spec:
  group: capi-provider.agent-install.openshift.io
  scope: Namespaced
  names:
    kind: AgentMachineTemplate
    plural: agentmachinetemplates
    shortNames: [agentmt]
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      additionalPrinterColumns:
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
