# A service that is of no use with fewer than two replicas. The third starts when there is room.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
  annotations: {muster.dev/min-member: "2"}
spec:
  replicas: 3
  selector:
    matchLabels: {app: serve}
  template:
    metadata:
      labels: {app: serve}
    spec:
      schedulerName: muster
      terminationGracePeriodSeconds: 2
      containers:
      - name: serve
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 1}
