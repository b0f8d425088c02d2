apiVersion: v1
kind: Service
metadata:
  {{- include "hcp.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "hcp.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
