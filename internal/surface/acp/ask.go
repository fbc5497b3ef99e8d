package acp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"hermes/internal/text/printable"
	"hermes/internal/turn"
)

// Approve implements turn.Asker. The gate bounds the wait, and denies when it is over.
func (v *view) Approve(ctx context.Context, request turn.Approval) (turn.Answer, error) {
	decisions := map[sdk.PermissionOptionId]turn.Decision{}
	var options []sdk.PermissionOption
	offer := func(decision turn.Decision, id sdk.PermissionOptionId, kind sdk.PermissionOptionKind, name string) {
		decisions[id], options = decision, append(options, sdk.PermissionOption{OptionId: id, Kind: kind, Name: name})
	}
	offer(turn.Once, "allow_once", sdk.PermissionOptionKindAllowOnce, "Allow once")
	if !request.OnceOnly {
		scope := "its kind"
		if request.Exact {
			scope = "this very action"
		}
		offer(turn.ForSession, "allow_session", sdk.PermissionOptionKindAllowAlways, "Allow "+scope+" for this session")
		offer(turn.Always, "allow_always", sdk.PermissionOptionKindAllowAlways, "Always allow this very action")
	}
	offer(turn.Deny, "deny", sdk.PermissionOptionKindRejectOnce, "Deny")

	place := request.Host
	if request.Dir != "" {
		place += ", in " + request.Dir
	}
	id, running := v.asking()
	call := sdk.ToolCallUpdate{ToolCallId: id, Content: sdk.PatchSet([]sdk.ToolCallContent{
		block(printable.Visible(request.Action)), block(printable.Visible("On host " + place + "\nReason: " + request.Reason)),
	})}
	// Some editors show nothing but the title of a request.
	call.Title = sdk.PatchSet(fmt.Sprintf("%s (on %s)", strings.ReplaceAll(printable.Visible(request.Action), "\n", `\n`), request.Host))
	response, err := v.conn.RequestPermission(ctx, sdk.RequestPermissionRequest{SessionId: v.id, ToolCall: call, Options: options})
	if ctx.Err() != nil {
		return turn.Answer{}, ctx.Err()
	} else if err != nil {
		return turn.Answer{}, fmt.Errorf("the editor could not ask: %w", err)
	}
	answer := turn.Answer{By: v.caller.ID}
	if selected := response.Outcome.Selected; selected != nil {
		answer.Decision = decisions[selected.OptionId] // what was not offered denies
	}
	if answer.Decision != turn.Deny && running {
		v.send(sdk.UpdateToolCall(id, sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress)))
	} else if answer.Decision != turn.Deny {
		v.send(sdk.UpdateToolCall(id, sdk.WithUpdateStatus(sdk.ToolCallStatusCompleted)))
	}
	return answer, nil
}

// asking returns the call that an approval is for: the newest, unless an @ reference or a command asks.
func (v *view) asking() (_ sdk.ToolCallId, running bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.cards) == 0 {
		return sdk.ToolCallId(rand.Text()), false
	}
	return v.cards[len(v.cards)-1].id, true
}

// Clarify implements turn.Asker.
func (v *view) Clarify(context.Context, string, []string) (string, error) {
	return "", errors.New("an editor cannot ask in the middle of a turn: put the question in your reply")
}
