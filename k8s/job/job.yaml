# Submits a job and follows it. The workers do the training, which goes on if this pod is lost.
apiVersion: batch/v1
kind: Job
metadata:
  name: example
spec:
  # Repeating a submission is harmless, so retries wait out a coordinator that is still starting.
  backoffLimit: 6
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{ type: DisruptionTarget, status: "True" }]
      # 2 is bad input. 130 is a job that was paused or cancelled; a retry would undo the pause.
      - action: FailJob
        onExitCodes: { operator: In, values: [2, 130] }
  template:
    metadata:
      labels: { expweaver/part: client }
    spec:
      restartPolicy: Never
      # A Service named expweaver-* would add EXPWEAVER_* variables, which are read as settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1 # it has nothing to save
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: expweaver
          image: expweaver-cpu
          args:
            - job
            - submit
            - /settings/settings.toml
            - --name=example
            - --coordinator=coordinator:7700
            - --wait
          env:
            - name: EXPWEAVER_TOKEN
              valueFrom:
                secretKeyRef: { name: expweaver, key: token }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /settings, readOnly: true }
      volumes:
        - { name: settings, configMap: { name: example-settings } }
