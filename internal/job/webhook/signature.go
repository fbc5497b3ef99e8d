package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"hermes/internal/store/webhooks"
)

// maxSkew is how far the time that a sender signs may be from ours.
const maxSkew = 5 * time.Minute

var errSignature = errors.New("the signature is missing or wrong")

func sign(secret, prefix string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(prefix))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}

// Sign adds a signature that also covers the time.
func Sign(header http.Header, secret string, body []byte, now time.Time) {
	stamp := strconv.FormatInt(now.Unix(), 10)
	header.Set("X-Webhook-Timestamp", stamp)
	header.Set("X-Webhook-Signature-V2", sign(secret, stamp+".", body))
}

// verify returns a digest of what was signed, if anything was. No signature covers a delivery's id,
// so it is the digest that gives a replay away.
func verify(header http.Header, secret string, body []byte, now time.Time) (digest string, _ error) {
	var given, prefix string
	switch has := func(name string) bool { return header.Get(name) != "" }; {
	case secret == webhooks.NoAuth:
		if slices.ContainsFunc([]string{"Origin", "Forwarded", "X-Forwarded-For", "X-Real-IP"}, has) {
			return "", errors.New("a route that checks no signature takes nothing from a web page or through a proxy")
		}
		return "", nil
	case has("X-Webhook-Signature-V2"):
		given, prefix = header.Get("X-Webhook-Signature-V2"), header.Get("X-Webhook-Timestamp")
		seconds, err := strconv.ParseInt(prefix, 10, 64)
		if prefix += "."; err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > maxSkew {
			return "", errors.New("X-Webhook-Timestamp must be the Unix time, to within 5 minutes")
		}
	case has("X-Hub-Signature-256"):
		given = header.Get("X-Hub-Signature-256")
	case has("X-Gitlab-Token"):
		if !hmac.Equal([]byte(sign(header.Get("X-Gitlab-Token"), "", nil)), []byte(sign(secret, "", nil))) { // hashed, to hide its length
			return "", errSignature
		}
		return "", nil
	default:
		given = header.Get("X-Webhook-Signature")
	}
	wanted := sign(secret, prefix, body)
	if !hmac.Equal([]byte(strings.TrimPrefix(strings.ToLower(given), "sha256=")), []byte(wanted)) {
		return "", errSignature
	}
	return sign("", wanted, nil), nil
}
