// Package address decides which hosts a tool may fetch from.
package address

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"code.dny.dev/ssrf"
	"golang.org/x/net/idna"
)

// ErrRefused marks every refusal.
var ErrRefused = errors.New("refused")

// Policy is one profile's rules. Its zero value allows the public internet.
type Policy struct {
	AllowPrivate bool
	// Public are ranges that count as the internet, such as the one that a proxy's DNS hands out.
	Public []netip.Prefix
	// Blocked are domains: NAME covers it and what is under it, and *.NAME only the latter.
	Blocked []string
}

// normal spells a name as a resolver would see it.
func normal(name string) string {
	name = strings.TrimSpace(name)
	if ascii, _ := idna.Lookup.ToASCII(name); ascii != "" { // it maps what it can also of a name that it finds invalid
		name = ascii
	}
	return strings.TrimRight(strings.ToLower(name), ".")
}

// Host judges a host's name, or its address if it is written as one. A name's addresses are for IP.
func (p Policy) Host(name string) error {
	name = normal(name)
	for _, rule := range p.Blocked {
		if _, rest, isURL := strings.Cut(rule, "://"); isURL {
			rule = rest
		}
		rule, _, _ = strings.Cut(rule, "/")
		domain, onlyUnder := strings.CutPrefix(strings.TrimSpace(rule), "*.")
		if domain = normal(domain); strings.HasSuffix(name, "."+domain) || name == domain && !onlyUnder {
			return fmt.Errorf("%w: %s is on security.website_blocklist", ErrRefused, name)
		}
	}
	if ip, err := netip.ParseAddr(name); err == nil {
		return p.IP(ip)
	}
	if slices.Contains([]string{"metadata.google.internal", "metadata.goog", "metadata", "instance-data", "metadata.tencentyun.com"}, name) {
		return errMetadata(name)
	}
	return nil
}

func errMetadata(host string) error {
	return fmt.Errorf("%w: %s is where a cloud hands out this machine's credentials, and no setting opens it", ErrRefused, host)
}

// carried returns the IPv4 address that an IPv6 one leads to, or else ip itself.
func carried(ip netip.Addr) netip.Addr {
	bytes := ip.As16()
	switch ip = ip.WithZone("").Unmap(); {
	case netip.MustParsePrefix("64:ff9b::/96").Contains(ip), netip.MustParsePrefix("64:ff9b:1::/48").Contains(ip):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case netip.MustParsePrefix("2002::/16").Contains(ip):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return ip
}

// IP judges an address that is about to be dialled.
func (p Policy) IP(ip netip.Addr) error {
	ip = carried(ip)
	holds := func(prefix netip.Prefix) bool { return prefix.Contains(ip) }
	metadata := []string{"100.100.100.200", "168.63.129.16", "192.0.0.192", "100.96.0.96", "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "fd00:c1::a9fe:a9fe", "fd00:a9fe:a9fe::1"}
	switch {
	case ip.IsLinkLocalUnicast() || slices.Contains(metadata, ip.String()):
		return errMetadata(ip.String())
	case slices.Contains(p.Blocked, ip.String()):
		return fmt.Errorf("%w: %s is on security.website_blocklist", ErrRefused, ip)
	case p.AllowPrivate || slices.ContainsFunc(p.Public, holds):
		return nil
	case ip.Is4() && !slices.ContainsFunc(ssrf.IPv4DeniedPrefixes, holds),
		ssrf.IPv6GlobalUnicast.Contains(ip) && !slices.ContainsFunc(ssrf.IPv6DeniedPrefixes, holds):
		return nil
	}
	return fmt.Errorf("%w: %s is not a public address; security.allow_private_urls opens all such to admins, and security.public_networks some to everyone", ErrRefused, ip)
}
