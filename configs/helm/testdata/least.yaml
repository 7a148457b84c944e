# The least that the chart takes.
image: {repository: registry.example.com/outvane-bridge, tag: v1}
broker: {url: "mqtt://broker.example.com"}
