{{- /* Mistakes that the schema could refuse only with a message that names no cure. */}}
{{- $broker := .Values.broker }}
{{- $receiver := .Values.remoteWrite }}
{{- $console := .Values.console | default dict }}
{{- if not (and .Values.image.repository .Values.image.tag) }}
{{- fail "image: no image is published: build configs/containers/bridge.Containerfile, push it, and set image.repository and image.tag" }}
{{- else if not (or $broker.bundleSecret $broker.url) }}
{{- fail "broker: set broker.bundleSecret to a Secret with the key bundle.yaml, or set broker.url" }}
{{- else if and $broker.bundleSecret (or $broker.caSecret $broker.certSecret) }}
{{- fail "broker.bundleSecret: a bundle holds the certificates: leave out broker.caSecret and broker.certSecret" }}
{{- else if and (regexMatch "^(mqtt|tcp|ws):" $broker.url) (or $broker.bundleSecret $broker.caSecret $broker.certSecret) }}
{{- fail "broker.url: certificates need TLS: start it with mqtts:// or wss://" }}
{{- else if and $broker.passwordSecret (not $broker.username) }}
{{- fail "broker.passwordSecret: a password needs a name: set broker.username" }}
{{- else if and (not $receiver.url) (compact (values $receiver)) }}
{{- fail "remoteWrite: the receiver has no address: set remoteWrite.url" }}
{{- else if and $receiver.url (not (dig "enabled" true (.Values.history | default dict))) }}
{{- fail "history.enabled: false keeps no history at all, but remoteWrite.url is set: leave one out" }}
{{- else if and (include "outvane.store" .) (gt (int (include "outvane.replicas" .)) 1) }}
{{- fail "replicas: the built-in history store takes one bridge: set replicas=1, or keep a standby with remoteWrite.url or history.enabled=false" }}
{{- else if and (not (include "outvane.store" .)) (pick .Values.config "maxSeries" "maxDeviceSeries") }}
{{- fail "config: maxSeries and maxDeviceSeries apply only to the built-in history store: leave them out" }}
{{- else if and (not (include "outvane.store" .)) (compact (values (.Values.alerts | default dict))) }}
{{- fail "alerts: the bridge evaluates rules only on its built-in history store: leave them out, and load configs/prometheus/alerts.yml where history goes" }}
{{- else if and $receiver.passwordSecret (not $receiver.username) }}
{{- fail "remoteWrite.passwordSecret: a password needs a name: set remoteWrite.username" }}
{{- else if and $receiver.tokenSecret $receiver.username }}
{{- fail "remoteWrite: tokenSecret and username each say how to log in: keep one" }}
{{- else if and (not .Values.config.insecurePlaintext) $broker.passwordSecret (regexMatch "^(mqtt|tcp|ws):" $broker.url) }}
{{- fail "broker.url: the password would travel in the clear: start it with mqtts:// or wss://, or set config.insecurePlaintext=true" }}
{{- else if and (not .Values.config.insecurePlaintext) (or $receiver.tokenSecret $receiver.passwordSecret) (hasPrefix "http:" $receiver.url) }}
{{- fail "remoteWrite.url: the password or token would travel in the clear: start it with https://, or set config.insecurePlaintext=true" }}
{{- else if and $console.queryUrl (not $receiver.url) }}
{{- fail "console.queryUrl: applies only to history that goes to another store: set remoteWrite.url, or leave it out" }}
{{- else if and (not $console.queryUrl) (or $console.queryTokenSecret $console.queryCaSecret $console.queryCertSecret $console.queryHeaders) }}
{{- fail "console: the store to query has no address: set console.queryUrl" }}
{{- else if and (not .Values.config.insecurePlaintext) $console.queryTokenSecret (hasPrefix "http:" $console.queryUrl) }}
{{- fail "console.queryUrl: the token would travel in the clear: start it with https://, or set config.insecurePlaintext=true" }}
{{- else if and .Values.mosquitto.enabled (not .Values.mosquitto.secret) }}
{{- fail "mosquitto.secret: set it to a Secret made of the broker's folder from outvane init" }}
{{- end }}

{{- /* The broker would drop, in silence, all that a bridge does in a fleet that is not its bundle's. */}}
{{- with and $broker.bundleSecret (lookup "v1" "Secret" .Release.Namespace $broker.bundleSecret) }}
{{- $bundle := dig "data" "bundle.yaml" "" . | b64dec | fromYaml }}
{{- if not $bundle }}
{{- fail (printf "broker.bundleSecret: the Secret %s has no key bundle.yaml: make it with --from-file=bundle.yaml=PATH" $broker.bundleSecret) }}
{{- else if and $bundle.fleet (ne (toString $bundle.fleet) $.Values.fleet) }}
{{- fail (printf "fleet: is %s, and the bundle is for another: add --set-string fleet=%v" $.Values.fleet $bundle.fleet) }}
{{- end }}
{{- end }}
