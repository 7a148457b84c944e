{{- $history := .Values.history | default dict }}
{{- with and (not $history.existingClaim) (include "outvane.store" . | fromYaml) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .claim }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "outvane.bridgeLabels" $ | nindent 4 }}
  annotations:
    # History outlasts the release, and a change to remote write.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $history.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources: {requests: {storage: {{ .size }}}}
{{- end }}
{{- if (.Values.console | default dict).tokenSecret }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "outvane.console" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
spec:
  # History can be read while the broker is down.
  publishNotReadyAddresses: true
  selector: {{- include "outvane.bridgeLabels" . | nindent 4 }}
  ports: [{name: console, port: 9465, targetPort: console}]
{{- end }}
