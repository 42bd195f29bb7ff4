# Two Jobs make one gang, which starts with the server and at least two of the three workers.
apiVersion: muster.dev/v1alpha1
kind: PodGroup
metadata: {name: recommender}
spec:
  minMember: 3
  roles: {server: 1, worker: 2}
---
apiVersion: batch/v1
kind: Job
metadata: {name: recommender-server}
spec:
  parallelism: 1
  completions: 1
  template:
    metadata:
      labels: {muster.dev/pod-group: recommender, muster.dev/role: server}
    spec:
      schedulerName: muster
      restartPolicy: Never
      terminationGracePeriodSeconds: 2
      containers:
      - name: serve
        image: busybox
        command: [sleep, "3600"]
        resources:
          requests: {cpu: 1}
---
apiVersion: batch/v1
kind: Job
metadata: {name: recommender-worker}
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      labels: {muster.dev/pod-group: recommender, muster.dev/role: worker}
    spec:
      schedulerName: muster
      restartPolicy: Never
      terminationGracePeriodSeconds: 2
      containers:
      - name: train
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 1}
