# The keys of a bridge with the built-in store, which remote write rules out.
bundle: pki/default/bridge.yaml
history: true
dataDir: /var/lib/outvane-bridge
retention: 1y
retentionBytes: 20Gi
maxSeries: 500000
maxDeviceSeries: 5000

consoleListen: ":9465"
consoleTokenFile: token.txt
consoleCertFile: pki/broker/default.broker.crt
consoleKeyFile: pki/broker/default.broker.key

defaultRules: true
ruleFiles: [rules.yml]
alertmanagerUrl: [https://alertmanager.example.com]
alertmanagerTokenFile: secret.txt
alertmanagerCaFile: pki/default/ca.crt
alertmanagerCertFile: pki/broker/default.broker.crt
alertmanagerKeyFile: pki/broker/default.broker.key
