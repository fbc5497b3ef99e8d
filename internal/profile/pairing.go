package profile

import (
	"errors"
	"time"

	"hermes/internal/config"
	"hermes/internal/store/outbox"
	"hermes/internal/store/people"
	"hermes/internal/turn"
)

// ErrRole says that a role's name is not one.
var ErrRole = errors.New("the role must be admin or member")

// Pairing is what Pair did. It has no User if nobody was paired.
type Pairing struct {
	people.Request
	Role      turn.Role // the one in force
	First     bool      // the profile had no admin in chat, so they became its first
	Overruled bool      // the settings give them another role than was asked for
}

// Pair lets in whoever was given a code, and tells them. With the id of one who is paired, and a role, it changes theirs.
func Pair(cfg *config.Config, platform, code, roleName string) (Pairing, error) {
	role, known := map[string]turn.Role{"": turn.Member, "member": turn.Member, "admin": turn.Admin}[roleName]
	if !known {
		return Pairing{}, ErrRole
	}
	hasAdmin, listed, err := people.AdminsOf(cfg, platform)
	if err != nil {
		return Pairing{}, err
	} else if role == turn.Admin && listed {
		return Pairing{}, errors.New("team.admins or allow_admin_from lists the admins, so add the id there, and approve without --role")
	}
	done := Pairing{First: !hasAdmin && !listed && roleName == ""}
	if done.First {
		role = turn.Admin
	}
	book := people.Book{Home: cfg.Home}
	approved, err := book.Approved(platform)
	if person, paired := approved[code]; paired && roleName != "" {
		done.Request, err = people.Request{User: code, Name: person.Name}, book.SetRole(platform, code, role)
	} else if err == nil {
		done.Request, err = book.Approve(platform, code, role, time.Now())
	}
	if err != nil {
		return Pairing{}, err
	}
	done.Role, _, err = people.Standing(cfg, platform, done.User)
	if done.Overruled = done.Role != role; err != nil || done.Chat == "" {
		return done, err
	}
	stores, err := OpenStores(cfg.Home, config.Audit{})
	if err != nil {
		return done, err
	}
	box, err := outbox.Open(stores.DB)
	if err == nil {
		err = box.Post(&outbox.Letter{Address: outbox.Address{Platform: platform, Chat: done.Chat},
			Text: cfg.Say("You are paired. Tell me what you need.", "配对成功，请告诉我你需要什么。")})
	}
	return done, errors.Join(err, stores.Close())
}
