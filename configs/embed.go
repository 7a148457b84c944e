// Package configs carries the shipped configuration inside the programs that
// need it away from a checkout.
package configs

import "embed"

// CRDs holds the CustomResourceDefinitions, one a file, under crds/.
//
//go:embed crds/*.yaml
var CRDs embed.FS
