# Gives each worker one GPU.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - target: { labelSelector: expweaver/part=worker }
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: every-worker
      spec:
        # With no GPU to spare, an update must free one before it can start a pod.
        strategy:
          rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
        template:
          spec:
            tolerations:
              - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
            containers:
              - name: expweaver
                image: expweaver-cuda
                resources:
                  requests: { cpu: "4", memory: 24Gi, nvidia.com/gpu: 1 }
                  limits: { nvidia.com/gpu: 1 }
  # Named outright, so that a broken GPU stops the pod and does not fall back to the CPU.
  - target: { labelSelector: expweaver/part=worker }
    patch: |
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --device=cuda }
  # A checkpoint passes through the coordinator's memory, and these models are larger.
  - target: { labelSelector: expweaver/part=coordinator }
    patch: |
      - { op: replace, path: /spec/template/spec/containers/0/resources/requests/memory, value: 8Gi }
