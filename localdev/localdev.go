// Package localdev is the root of what runs Werkbank on one machine: the local
// stack, the SAM set-up and the tests that use the real binaries. Nothing that
// is deployed imports it.
package localdev

import _ "embed" // for ComposeFile

// ComposeFile is compose.yaml, for programs that run outside the checkout.
//
//go:embed compose.yaml
var ComposeFile string
