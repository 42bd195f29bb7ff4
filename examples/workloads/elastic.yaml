# It starts once two pods fit, and grows to six as room allows. The sandbox has room for four.
apiVersion: batch/v1
kind: Job
metadata:
  name: elastic
  annotations: {muster.dev/min-member: "2"}
spec:
  parallelism: 6
  completions: 6
  template:
    spec:
      schedulerName: muster
      restartPolicy: Never
      terminationGracePeriodSeconds: 2
      containers:
      - name: train
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 8}
