package update

import "testing"

func TestOnlyANewerReleaseCounts(t *testing.T) {
	for have, newer := range map[string]bool{
		"v1.9.0": true, "v1.10.0-rc.1": true, "(devel)": true, "v1.9.1-0.20270101000000-abcdef123456+dirty": true,
		"v1.10.0": false, "v1.10.0+dirty": false, "v2.0.0": false,
	} {
		if (Release{Version: "v1.10.0"}).NewerThan(have) != newer {
			t.Errorf("v1.10.0 is newer than %s: want %v", have, newer)
		}
	}
}
