# Four nodes in two racks, for `muster simulate`.
apiVersion: v1
kind: Node
metadata: {name: gpu-1, labels: {example.com/rack: a}}
status: {allocatable: {cpu: 96, memory: 768Gi, pods: 110, nvidia.com/gpu: 8}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-2, labels: {example.com/rack: a}}
status: {allocatable: {cpu: 96, memory: 768Gi, pods: 110, nvidia.com/gpu: 8}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-3, labels: {example.com/rack: b}}
status: {allocatable: {cpu: 96, memory: 768Gi, pods: 110, nvidia.com/gpu: 8}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-4, labels: {example.com/rack: b}}
status: {allocatable: {cpu: 96, memory: 768Gi, pods: 110, nvidia.com/gpu: 8}}
