{{- if .Values.prometheusRule.enabled }}
{{- $job := printf "job=%q" (include "hcp.fullname" .) }}
{{- $shipped := .Files.Get "files/alerts.yaml" | replace "job=\"hcp-controller\"" $job | fromYaml }}
{{- $groups := list }}
{{- range $group := $shipped.groups }}
  {{- $rules := list }}
  {{- range $rule := $group.rules }}
    {{- $own := get ($.Values.prometheusRule.alerts | default dict) $rule.alert | default dict }}
    {{- $_ := mergeOverwrite $rule.labels ($own.labels | default dict) }}
    {{- with $.Values.prometheusRule.runbookUrl }}
      {{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}
    {{- end }}
    {{- if dig "enabled" true $own }}
      {{- $rules = append $rules $rule }}
    {{- end }}
  {{- end }}
  {{- if $rules }}
    {{- $groups = append $groups (set $group "rules" $rules) }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "hcp.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- dict "groups" $groups | toYaml | nindent 2 }}
{{- end }}
