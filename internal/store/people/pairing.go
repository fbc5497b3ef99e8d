package people

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"hermes/internal/turn"
)

const (
	alphabet      = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
	codeLength    = 8
	codeLife      = time.Hour
	requestPause  = 10 * time.Minute
	maxPending    = 3
	maxWrongCodes = 5
	lockout       = time.Hour

	limitsFile = "_rate_limits.json"
)

// Request is a stranger's wish to be paired.
type Request struct {
	User    string `json:"user_id"`
	Name    string `json:"user_name"`
	Created Epoch  `json:"created_at"`
	Chat    string `json:"chat_id,omitempty"` // where to tell them of the approval
	// Without a hash, the request's key is the code itself.
	Salt string `json:"salt,omitempty"`
	Hash string `json:"hash,omitempty"`
}

func (r Request) hash(code string) string {
	salt, _ := hex.DecodeString(r.Salt) // a damaged one matches no code
	sum := sha256.Sum256(append(salt, code...))
	return hex.EncodeToString(sum[:])
}

// Pending returns a platform's requests that have not expired.
func (b Book) Pending(platform string, now time.Time) (map[string]Request, error) {
	pending, err := read[Request](b, platform+"-pending.json")
	maps.DeleteFunc(pending, func(_ string, r Request) bool { return now.Sub(r.Created.Time()) > codeLife })
	return pending, err
}

// Why a stranger gets no code.
var (
	ErrTooSoon = errors.New("they asked a moment ago")
	ErrFull    = errors.New("no more codes are given for now")
)

// Ask gives a stranger a code.
func (b Book) Ask(platform string, request Request, now time.Time) (code string, err error) {
	err = b.withRequests(platform, now, func(pending map[string]Request, limits map[string]Epoch) error {
		asker := platform + ":" + request.User
		if _, asked := limits[asker]; asked {
			return ErrTooSoon
		}
		// Also one who is turned away is told so only once in a while, unless a flood would fill the file.
		if len(limits) > 1000 {
			return ErrTooSoon
		}
		limits[asker] = epoch(now)
		maps.DeleteFunc(pending, func(_ string, r Request) bool { return r.User == request.User })
		if _, locked := limits["_lockout:"+platform]; locked || len(pending) >= maxPending {
			return ErrFull
		}
		var random [codeLength + 16 + 8]byte
		_, _ = rand.Read(random[:]) // documented never to fail
		for _, n := range random[:codeLength] {
			code += string(alphabet[int(n)%len(alphabet)])
		}
		request.Created, request.Salt = epoch(now), hex.EncodeToString(random[codeLength:codeLength+16])
		request.Hash = request.hash(code)
		pending[hex.EncodeToString(random[codeLength+16:])] = request
		return nil
	})
	return code, err
}

// Approve pairs whoever was given code.
func (b Book) Approve(platform, code string, role turn.Role, now time.Time) (approved Request, err error) {
	code = strings.ToUpper(strings.TrimSpace(code))
	err = b.withRequests(platform, now, func(pending map[string]Request, limits map[string]Epoch) error {
		failures, locked := "_failures:"+platform, "_lockout:"+platform
		if until, is := limits[locked]; is {
			return fmt.Errorf("pairing on %s is locked until %s, after %d wrong codes", platform, until.Time().Format("15:04"), maxWrongCodes)
		}
		for key, request := range pending {
			if request.Hash == "" && key == code || request.Hash == request.hash(code) {
				people, err := b.Approved(platform)
				if err != nil {
					return err
				}
				people[request.User], approved = Person{request.Name, epoch(now), role.String()}, request
				delete(pending, key)
				delete(limits, failures)
				return write(b, platform+"-approved.json", people)
			}
		}
		if limits[failures]++; limits[failures] >= maxWrongCodes {
			limits[failures], limits[locked] = 0, epoch(now.Add(lockout))
		}
		return fmt.Errorf("no request on %s has that code; a code lasts an hour, and writing to the bot gets a new one", platform)
	})
	return approved, err
}

// ClearPending drops a platform's requests, and tells how many there were.
func (b Book) ClearPending(platform string, now time.Time) (count int, err error) {
	err = b.withRequests(platform, now, func(pending map[string]Request, _ map[string]Epoch) error {
		count = len(pending)
		clear(pending)
		return nil
	})
	return count, err
}

// withRequests gives change what is still in force, and saves what it changed even if it fails.
func (b Book) withRequests(platform string, now time.Time, change func(pending map[string]Request, limits map[string]Epoch) error) error {
	return b.locked(func() error {
		pending, err := b.Pending(platform, now)
		if err != nil {
			return err
		}
		limits, err := read[Epoch](b, limitsFile)
		if err != nil {
			return err
		}
		maps.DeleteFunc(limits, func(key string, value Epoch) bool {
			return strings.HasPrefix(key, "_lockout:") && !now.Before(value.Time()) || !strings.HasPrefix(key, "_") && now.Sub(value.Time()) >= requestPause
		})
		pendingBefore, limitsBefore := maps.Clone(pending), maps.Clone(limits)
		if err = change(pending, limits); !maps.Equal(pending, pendingBefore) {
			err = errors.Join(err, write(b, platform+"-pending.json", pending))
		}
		if !maps.Equal(limits, limitsBefore) {
			err = errors.Join(err, write(b, limitsFile, limits))
		}
		return err
	})
}
