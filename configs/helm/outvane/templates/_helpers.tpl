{{/* A release's name may hold dots, and a Service's may not. */}}
{{- define "outvane.bridge" }}{{ .Release.Name | replace "." "-" }}-bridge{{ end }}
{{- define "outvane.broker" }}{{ .Release.Name | replace "." "-" }}-broker{{ end }}

{{- define "outvane.bridgeLabels" -}}
app.kubernetes.io/name: outvane-bridge
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "outvane.brokerLabels" -}}
app.kubernetes.io/name: outvane-broker
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* YAML reads a bare off as false. */}}
{{- define "outvane.nodes" }}{{ .Values.nodes | default "off" }}{{ end }}

{{/* The bridge's settings that name a file, each with the Secret and the key that hold it. */}}
{{- define "outvane.secretFiles" }}
{{- $broker := .Values.broker }}
{{- $receiver := .Values.remoteWrite }}
{{- range list
  (list "bundle" $broker.bundleSecret "bundle.yaml")
  (list "passwordFile" $broker.passwordSecret "password")
  (list "caFile" $broker.caSecret "ca.crt")
  (list "certFile" $broker.certSecret "tls.crt")
  (list "keyFile" $broker.certSecret "tls.key")
  (list "remoteWriteTokenFile" $receiver.tokenSecret "token")
  (list "remoteWritePasswordFile" $receiver.passwordSecret "password")
  (list "remoteWriteCaFile" $receiver.caSecret "ca.crt")
  (list "remoteWriteCertFile" $receiver.certSecret "tls.crt")
  (list "remoteWriteKeyFile" $receiver.certSecret "tls.key")
}}
{{- if index . 1 }}
{{ first . }}:
  secret: {{ index . 1 | quote }}
  key: {{ last . }}
  path: {{ ternary "remote-write" "broker" (hasPrefix "remoteWrite" (first .)) }}/{{ last . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The bridge's file. */}}
{{- define "outvane.config" }}
{{- $config := deepCopy .Values.config }}
{{- $rules := list }}
{{- range .Values.rules }}
{{- $rules = append $rules (omit . "resource") }}
{{- end }}
{{- range $key, $value := dict
  "fleet" .Values.fleet
  "broker" .Values.broker.url
  "username" .Values.broker.username
  "namespaces" .Values.namespaces
  "nodes" (include "outvane.nodes" .)
  "rules" $rules
  "remoteWrite" .Values.remoteWrite.url
  "remoteWriteUsername" .Values.remoteWrite.username
  "remoteWriteHeader" .Values.remoteWrite.headers
}}
{{- if $value }}{{ $_ := set $config $key $value }}{{ end }}
{{- end }}
{{- range $key, $file := include "outvane.secretFiles" . | fromYaml }}
{{- $_ := set $config $key (print "/etc/outvane/" $file.path) }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* Who else keeps the named CRD, if anybody. It takes the root and the name. */}}
{{- define "outvane.otherOwner" }}
{{- $release := (first .).Release }}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (last .) }}
{{- $name := dig "metadata" "annotations" "meta.helm.sh/release-name" "" . }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" . }}
{{- if not $name }}a tool other than Helm
{{- else if or (ne $name $release.Name) (ne $namespace $release.Namespace) }}the release {{ $namespace }}/{{ $name }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every pod has. The container's part follows. */}}
{{- define "outvane.pod" -}}
# A Service's variables could be taken for settings, which also start with OUTVANE_.
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with $value }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "outvane.container" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
