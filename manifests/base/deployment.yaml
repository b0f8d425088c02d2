# Generated from the chart by scripts/generate_chart.py.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hcp-controller
  namespace: hcp-controller
  labels:
    app.kubernetes.io/name: hcp-controller
    app.kubernetes.io/instance: hcp-controller
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: hcp-controller
      app.kubernetes.io/instance: hcp-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: hcp-controller
        app.kubernetes.io/name: hcp-controller
    spec:
      serviceAccountName: hcp-controller
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: controller
        image: hcp-controller:0.1.0
        imagePullPolicy: IfNotPresent
        args:
        - run
        - --mode=observe
        - --no-fleet-edits
        - --leader-elect
        - --leader-election-id=hcp-controller
        - --leader-election-namespace=hcp-controller
        - --marker=generated
        - --max-concurrent-rollouts=10
        - --metrics-bind-address=:8080
        - --quiet-period=30s
        ports:
        - name: metrics
          containerPort: 8080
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
          limits:
            memory: 1Gi
          requests:
            cpu: 250m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: hcp-controller
                  app.kubernetes.io/instance: hcp-controller
