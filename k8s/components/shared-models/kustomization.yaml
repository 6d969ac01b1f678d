# The coordinator downloads a model once, and workers read its copy. Jobs may then also name a
# folder under /models. This is the only use of ReadWriteMany.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - target: { kind: PersistentVolumeClaim, name: models }
    patch: |
      - { op: replace, path: /spec/accessModes, value: [ReadWriteMany] }
  - target: { labelSelector: expweaver/part=coordinator }
    patch: |
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: --models=/models }
  - target: { labelSelector: expweaver/part=worker }
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: every-worker
      spec:
        template:
          spec:
            containers:
              - name: expweaver
                env:
                  - { name: HF_HUB_OFFLINE, value: "1" }
                  - { name: HF_TOKEN, $patch: delete }
                volumeMounts:
                  - { name: models, mountPath: /models, readOnly: true }
            volumes:
              - { name: models, emptyDir: null, persistentVolumeClaim: { claimName: models } }
