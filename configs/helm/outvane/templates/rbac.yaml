{{- $account := include "outvane.bridge" . }}
{{- /* As the Lease is named. A second release for one fleet would fight the first, and so Helm refuses it. */}}
{{- $name := print "outvane-bridge-" .Values.fleet }}
{{- $nodes := include "outvane.nodes" . -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
rules:
  - {apiGroups: [outvane.dev], resources: [edgedevices], verbs: [list, watch, create, update]}
  - {apiGroups: [outvane.dev], resources: [edgegroups], verbs: [list, watch]}
  - {apiGroups: [outvane.dev], resources: [edgedevices/status, edgegroups/status], verbs: [update]}
  - {apiGroups: [outvane.dev], resources: [edgereports], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- /* BEGIN generated from internal/kinds */}}
  - {apiGroups: ["outvane.dev"], resources: [edgeservices], verbs: [get, list, watch]}
  - {apiGroups: ["outvane.dev"], resources: [edgeservices/status], verbs: [update]}
  - {apiGroups: ["outvane.dev"], resources: [edgeconfigs], verbs: [get, list, watch]}
  - {apiGroups: ["outvane.dev"], resources: [edgeconfigs/status], verbs: [update]}
  {{- if get .Values.kinds "jobs" }}
  - {apiGroups: ["batch"], resources: [jobs], verbs: [get, list, watch]}
  - {apiGroups: ["batch"], resources: [jobs/status], verbs: [update]}
  {{- end }}
  {{- if get .Values.kinds "deployments" }}
  - {apiGroups: ["apps"], resources: [deployments], verbs: [get, list, watch]}
  - {apiGroups: ["apps"], resources: [deployments/status], verbs: [update]}
  {{- end }}
  {{- if get .Values.kinds "statefulsets" }}
  - {apiGroups: ["apps"], resources: [statefulsets], verbs: [get, list, watch]}
  - {apiGroups: ["apps"], resources: [statefulsets/status], verbs: [update]}
  {{- end }}
  {{- if get .Values.kinds "daemonsets" }}
  - {apiGroups: ["apps"], resources: [daemonsets], verbs: [get, list, watch]}
  - {apiGroups: ["apps"], resources: [daemonsets/status], verbs: [update]}
  {{- end }}
  {{- if get .Values.kinds "services" }}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [services/status], verbs: [update]}
  {{- end }}
  {{- if get .Values.kinds "ingresses" }}
  - {apiGroups: ["networking.k8s.io"], resources: [ingresses], verbs: [get, list, watch]}
  - {apiGroups: ["networking.k8s.io"], resources: [ingresses/status], verbs: [update]}
  {{- end }}
  {{- if get .Values.kinds "sedna" }}
  - {apiGroups: ["sedna.io"], resources: [jointinferenceservices], verbs: [get, list, watch]}
  - {apiGroups: ["sedna.io"], resources: [jointinferenceservices/status], verbs: [update]}
  {{- end }}
  {{- if get .Values.kinds "sedna" }}
  - {apiGroups: ["sedna.io"], resources: [featureextractionservices], verbs: [get, list, watch]}
  - {apiGroups: ["sedna.io"], resources: [featureextractionservices/status], verbs: [update]}
  {{- end }}
  {{- if get .Values.kinds "katalyst" }}
  - {apiGroups: ["workload.katalyst.kubewharf.io"], resources: [serviceprofiledescriptors], verbs: [get, list, watch]}
  - {apiGroups: ["workload.katalyst.kubewharf.io"], resources: [serviceprofiledescriptors/status], verbs: [update]}
  - {apiGroups: ["workload.katalyst.kubewharf.io"], resources: [serviceprofiledescriptors], verbs: [update]}
  {{- end }}
  {{- /* END generated */}}
  {{- range .Values.rules }}
  - {apiGroups: [{{ dir .apiVersion | quote }}], resources: [{{ .resource | quote }}], verbs: [get, list, watch]}
  - {apiGroups: [{{ dir .apiVersion | quote }}], resources: [{{ .resource }}/status], verbs: [update]}
  {{- end }}
  {{- if ne $nodes "off" }}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- end }}
  {{- if eq $nodes "register" }}
  - {apiGroups: [""], resources: [nodes], verbs: [create, patch, delete]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ .Release.Namespace | quote }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
rules:
  # RBAC cannot limit create to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, update]}
  # The record of who has joined. It is made by an apply, which RBAC can limit to a name.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [outvane-issuer-{{ .Values.fleet }}], verbs: [get, create, patch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ .Release.Namespace | quote }}}]
{{- if eq $nodes "register" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outvane-nodes-{{ .Values.fleet }}
  namespace: kube-node-lease
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create, patch, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: outvane-nodes-{{ .Values.fleet }}
  namespace: kube-node-lease
  labels: {{- include "outvane.bridgeLabels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outvane-nodes-{{ .Values.fleet }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ .Release.Namespace | quote }}}]
{{- end }}
{{- if get .Values.kinds "configmaps" }}
{{- $namespaces := .Values.namespaces | default (list "default" .Release.Namespace) | uniq }}
{{- $everywhere := has "*" $namespaces }}
{{- $role := ternary "ClusterRole" "Role" $everywhere }}
{{- range ternary (list "") $namespaces $everywhere }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: outvane-configmaps-{{ $.Values.fleet }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "outvane.bridgeLabels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: outvane-configmaps-{{ $.Values.fleet }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "outvane.bridgeLabels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: outvane-configmaps-{{ $.Values.fleet }}}
subjects: [{kind: ServiceAccount, name: {{ $account }}, namespace: {{ $.Release.Namespace | quote }}}]
{{- end }}
{{- end }}
