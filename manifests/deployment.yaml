apiVersion: apps/v1
kind: Deployment
metadata:
  name: muster
  namespace: muster-system
  labels: {app.kubernetes.io/name: muster}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: muster}
  template:
    metadata:
      labels: {app.kubernetes.io/name: muster}
    spec:
      serviceAccountName: muster
      priorityClassName: system-cluster-critical
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: muster}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: muster
        image: muster
        # The dashboard shows every tenant's jobs. On loopback, only those who may port-forward can see it.
        args: [run, "--listen=0.0.0.0:8080", "--dashboard=127.0.0.1:8081"]
        ports:
        - {name: http, containerPort: 8080}
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 5
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 20
          timeoutSeconds: 10
        resources:
          requests: {cpu: 500m, memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
