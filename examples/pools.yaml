# Nodes labelled example.com/gpu=h100 form a pool of their own, which only queue research may use.
apiVersion: muster.dev/v1alpha1
kind: SchedulingPolicy
metadata: {name: h100}
spec:
  nodeSelector: {matchLabels: {example.com/gpu: h100}}
  limits:
    minimumJobSize: {nvidia.com/gpu: 1}
---
apiVersion: muster.dev/v1alpha1
kind: Queue
metadata: {name: research}
spec:
  limit: {nvidia.com/gpu: 32} # over all pools
  pools:
    h100:
      guaranteed: {nvidia.com/gpu: 8}
      limit: {nvidia.com/gpu: 16}
