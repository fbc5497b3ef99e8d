package address

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

func TestVerdicts(t *testing.T) {
	policies := []Policy{{}, {AllowPrivate: true}, {
		Public:  []netip.Prefix{netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("169.254.0.0/16")},
		Blocked: []string{"Example.com", "*.wild.test", "https://bücher.test/path", "8.8.4.4"},
	}}
	const open, private, cloud, listed = "<nil>", "allow_private_urls", "credentials", "website_blocklist"
	for hosts, want := range map[string][3]string{
		"8.8.8.8 2606:4700::1111 64:ff9b::808:808 notexample.com wild.test": {open, open, open},
		"127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 100.64.0.1 224.0.0.1 255.255.255.255 ::1 :: fc00::1 ff02::1 ::ffff:127.0.0.1 64:ff9b::a00:1 2002:7f00:1:: １２７.０.０.１": {private, open, private},
		"198.18.0.5 198.19.255.255": {private, open, open},
		"169.254.169.254 169.254.170.2 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 100.100.100.200 168.63.129.16 fd00:ec2::254 fe80::1%eth0 Metadata.Google.Internal.": {cloud, cloud, cloud},
		"example.com EXAMPLE.com. a.b.example.com ｅxample.com a.wild.test xn--bcher-kva.test 8.8.4.4 ::ffff:8.8.4.4":                                                 {open, open, listed},
	} {
		for host := range strings.FieldsSeq(hosts) {
			for i, policy := range policies {
				if got := fmt.Sprint(policy.Host(host)); !strings.Contains(got, want[i]) {
					t.Errorf("policy %d on %s: got %s, want %s", i, host, got, want[i])
				}
			}
		}
	}
}
