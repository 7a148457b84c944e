// Package configs carries the shipped configuration inside the programs that
// need it away from a checkout.
package configs

import "embed"

// CRDs holds the CustomResourceDefinitions, one a file, under crds/.
//
//go:embed crds/*.yaml
var CRDs embed.FS

// AlertRules are the Prometheus rules that come with Outvane.
//
//go:embed prometheus/alerts.yml
var AlertRules []byte
