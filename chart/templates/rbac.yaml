{{- $name := include "hcp.fullname" . }}
{{- $roles := dict "read" (.Files.Get "files/rules-read.yaml") }}
{{- if ne .Values.mode "observe" }}
{{- $pools := or (eq .Values.mode "manage") (eq (toString .Values.controller.handOver) "true") }}
{{- $more := $pools | ternary (.Files.Get "files/rules-pools.yaml") "" }}
{{- $_ := set $roles "write" (print (.Files.Get (printf "files/rules-%s.yaml" .Values.mode)) $more (.Files.Get "files/rules-fleet.yaml")) }}
{{- if (.Values.fleet).edits }}
{{- $_ := set $roles "fleet-edits" (.Files.Get "files/rules-fleet-edits.yaml") }}
{{- end }}
{{- end }}
{{- if .Values.controller.componentsDir }}
{{- $writes := eq .Values.mode "manage" | ternary (.Files.Get "files/rules-components.yaml") "" }}
{{- $_ := set $roles "components" (print (.Files.Get "files/rules-components-read.yaml") $writes) }}
{{- end }}
{{- if (include "hcp.flags" . | fromJson).gateRouters }}
{{- $writes := eq .Values.mode "observe" | ternary "" (.Files.Get "files/rules-router-gate.yaml") }}
{{- $_ := set $roles "router-gate" (print (.Files.Get "files/rules-router-gate-read.yaml") $writes) }}
{{- end }}
{{- range $role, $rules := $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-{{ $role }}
  labels:
    {{- include "hcp.labels" $ | nindent 4 }}
rules:
  {{- trim $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-{{ $role }}
  labels:
    {{- include "hcp.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-{{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
