{{- $flags := include "hcp.flags" . | fromJson }}
{{- if and (not $flags.leaderElect) (gt (int .Values.replicas) 1) }}
{{- fail "without leader election two replicas would fight: set replicas=1" }}
{{- end }}
{{- if and $flags.handOver (eq .Values.mode "observe") }}
{{- fail "observe writes nothing, so no pool can be handed to it: set mode=assist" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hcp.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  {{- if not $flags.leaderElect }}
  strategy:
    type: Recreate
  {{- end }}
  selector:
    matchLabels:
      {{- include "hcp.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "hcp.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "hcp.fullname" . }}
      enableServiceLinks: false
      # No user is named, so that OpenShift can assign one. Elsewhere the image's applies.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          {{- with .Values.image }}
          image: {{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - run
            - --mode={{ .Values.mode }}
            {{- range $key, $value := $flags }}
            {{- if kindIs "bool" $value }}
            - --{{ if not $value }}no-{{ end }}{{ kebabcase $key }}
            {{- else }}
            - {{ printf "--%s=%v" (kebabcase $key) (kindIs "float64" $value | ternary (int64 $value) $value) | quote }}
            {{- end }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ include "hcp.port" . }}
          # A fan-out can keep the process busy for a while, and a restart would only make that worse.
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            initialDelaySeconds: 10
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- with .Values.extraVolumeMounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "hcp.selector" . | nindent 20 }}
        {{- end }}
      {{- range $field, $value := dict "imagePullSecrets" .Values.imagePullSecrets "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations "priorityClassName" .Values.priorityClassName "volumes" .Values.extraVolumes }}
      {{- with $value }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
