# Settings of outvane-agent. The keys are the flags of `outvane-agent --help`, in camelCase.
# After a change, restart the service.
#
# A device with a bundle, /etc/outvane/bundle.yaml, needs nothing here.
# The service sets dataDir and socket itself.

# broker: mqtts://broker.example.com:8883
# fleet: default
# labels: {site: lyon}
# interval: 10s
# bufferBytes: 64Mi
