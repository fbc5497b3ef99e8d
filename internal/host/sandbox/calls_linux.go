//go:build !amd64

package sandbox

import "runtime"

// olderMetadataCalls are those that newer processors do without, if we know them for this one.
func olderMetadataCalls() (_ []uint32, known bool) { return nil, runtime.GOARCH != "arm" }
