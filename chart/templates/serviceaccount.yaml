apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "hcp.metadata" . | nindent 2 }}
