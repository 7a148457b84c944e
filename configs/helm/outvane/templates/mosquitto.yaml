{{- if .Values.mosquitto.enabled }}
{{- $name := include "outvane.broker" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outvane.brokerLabels" . | nindent 4 }}
spec:
  # Two brokers at once would split the fleet from its bridge.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "outvane.brokerLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "outvane.brokerLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      {{- include "outvane.pod" . | nindent 6 }}
      containers:
        - name: mosquitto
          image: {{ .Values.mosquitto.image | quote }}
          workingDir: /mosquitto/config
          command:
            - sh
            - -c
            - | {{- .Files.Get "mosquitto.sh" | trim | nindent 14 }}
          ports:
            {{- range .Values.mosquitto.service.ports }}
            - containerPort: {{ .port }}
            {{- end }}
          # Each probe is a failed handshake in the log, so there are none once it listens.
          startupProbe:
            tcpSocket: {port: {{ (first .Values.mosquitto.service.ports).port }}}
            periodSeconds: 2
            failureThreshold: 60
          resources: {{- toYaml .Values.mosquitto.resources | nindent 12 }}
          {{- include "outvane.container" . | nindent 10 }}
          volumeMounts: [{name: config, mountPath: /mosquitto/config, readOnly: true}]
      volumes:
        - name: config
          secret:
            secretName: {{ .Values.mosquitto.secret | quote }}
            defaultMode: 288 # 0440
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outvane.brokerLabels" . | nindent 4 }}
  {{- with .Values.mosquitto.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.mosquitto.service.type }}
  selector: {{- include "outvane.brokerLabels" . | nindent 4 }}
  ports:
    {{- range .Values.mosquitto.service.ports }}
    - {{ merge (dict "name" (print "mqtts-" .port)) . | toJson }}
    {{- end }}
{{- end }}
