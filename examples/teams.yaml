# A department with two teams, and a job from one of them. See docs/teams.md.
apiVersion: muster.dev/v1alpha1
kind: SchedulingPolicy
metadata: {name: default}
spec:
  usageHalfLife: 1h
  limits:
    queueRateLimit: {podsPerSecond: 100, burst: 1000}
    priorityClassLimits: {urgent: {nvidia.com/gpu: 25%}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 1000
---
apiVersion: muster.dev/v1alpha1
kind: Queue
metadata: {name: research}
spec:
  guaranteed: {nvidia.com/gpu: 24}
  namespaceSelector: {matchLabels: {example.com/department: research}}
---
apiVersion: muster.dev/v1alpha1
kind: Queue
metadata: {name: vision}
spec:
  parent: research
  weight: 2
  guaranteed: {nvidia.com/gpu: 16}
  namespaces: [vision]
---
apiVersion: muster.dev/v1alpha1
kind: Queue
metadata: {name: students}
spec:
  parent: research
  guaranteed: {nvidia.com/gpu: 8}
  limit: {nvidia.com/gpu: 16}
  maxRunningGroups: 20
  order: Fair
  namespaceSelector: {matchLabels: {muster.dev/queue: students}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: vision
  labels: {example.com/department: research, muster.dev/queue: vision}
---
# It names no queue, so it takes its namespace's.
apiVersion: muster.dev/v1alpha1
kind: PodGroup
metadata: {name: train, namespace: vision}
spec: {minMember: 2}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: vision}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {muster.dev/pod-group: train}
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
