{{- define "hcp.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "hcp.fullname" -}}
{{- $name := include "hcp.name" . -}}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- .Values.fullnameOverride | default $joined | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "hcp.selector" -}}
app.kubernetes.io/name: {{ include "hcp.name" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "hcp.labels" -}}
{{ include "hcp.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{- define "hcp.metadata" -}}
name: {{ include "hcp.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "hcp.labels" . | nindent 2 }}
{{- end -}}

{{/* The flags, with the defaults that depend on the release. Each release is a shard with its own Lease. */}}
{{- define "hcp.flags" -}}
{{- $defaults := dict "leaderElect" true "leaderElectionNamespace" .Release.Namespace "leaderElectionId" (include "hcp.fullname" .) "metricsBindAddress" ":8080" -}}
{{- range $key, $value := .Values.controller -}}
{{- if not (or (kindIs "invalid" $value) (eq (toString $value) "")) }}{{ $_ := set $defaults $key $value }}{{ end -}}
{{- end -}}
{{- if (.Values.routerGate).enabled }}{{ $_ := set $defaults "gateRouters" true }}{{ end -}}
{{- $_ := set $defaults "fleetEdits" ((.Values.fleet).edits | default false) -}}
{{- toJson $defaults -}}
{{- end -}}

{{- define "hcp.port" -}}
{{- (include "hcp.flags" . | fromJson).metricsBindAddress | splitList ":" | last -}}
{{- end -}}
