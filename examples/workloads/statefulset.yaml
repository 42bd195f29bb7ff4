# Three replicas that start together. Without Parallel each pod exists only once the last is ready, so the minimum is 1.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shards
  annotations: {muster.dev/min-member: all}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: shards}
  template:
    metadata:
      labels: {app: shards}
    spec:
      schedulerName: muster
      terminationGracePeriodSeconds: 2
      containers:
      - name: serve
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 1}
