// Package proptest runs property tests the same way every time, unless -rapid.seed says otherwise.
package proptest

import (
	"flag"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var seed = sync.OnceValue(func() error {
	if given := flag.Lookup("rapid.seed").Value; given.String() == "0" {
		return given.Set("1")
	}
	return nil
})

// Check is rapid.Check with a fixed seed.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if err := seed(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}
