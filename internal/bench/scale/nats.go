package scale

import "github.com/outvane/outvane/internal/sandbox"

func brokerCluster(sandbox.T) []row { return nil }
