apiVersion: v2
name: outvane
description: The Outvane bridge of one fleet, with an optional mosquitto broker
type: application
version: 0.2.0
kubeVersion: ">=1.27.0-0"
