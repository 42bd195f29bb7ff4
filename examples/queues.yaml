# Two teams. Each is guaranteed 16 GPUs, and may borrow idle ones up to its limit.
apiVersion: muster.dev/v1alpha1
kind: Queue
metadata: {name: vision}
spec:
  guaranteed: {nvidia.com/gpu: 16}
  limit: {nvidia.com/gpu: 24}
---
apiVersion: muster.dev/v1alpha1
kind: Queue
metadata: {name: speech}
spec:
  guaranteed: {nvidia.com/gpu: 16}
  limit: {nvidia.com/gpu: 32}
