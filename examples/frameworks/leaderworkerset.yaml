# Needs the LeaderWorkerSet controller. Each replica, a leader and two workers, is a gang, with no annotation.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: chat}
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 3
    workerTemplate:
      spec:
        schedulerName: muster
        containers:
        - name: serve
          image: busybox
          command: [sleep, "3600"]
          resources:
            limits: {nvidia.com/gpu: 1}
