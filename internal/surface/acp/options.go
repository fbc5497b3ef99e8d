package acp

import (
	"context"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"hermes/internal/agent"
	"hermes/internal/profile"
	"hermes/internal/turn"
)

const (
	modeOption, modelOption = "mode", "model"
	modeDefault, modeYolo   = "default", "yolo"
)

func (s *session) modes() *sdk.SessionModeState {
	state := &sdk.SessionModeState{CurrentModeId: modeDefault, AvailableModes: []sdk.SessionMode{
		{Id: modeDefault, Name: "Default", Description: new("Risky actions follow approvals.mode, which is " + s.profile.Config.Approvals.Mode)},
		{Id: modeYolo, Name: "YOLO", Description: new("Risky actions run without asking; hardline rules and path limits still hold")},
	}}
	if s.chat.Unasked() {
		state.CurrentModeId = modeYolo
	}
	return state
}

// options has the mode as well, since an editor that knows options ignores the older list of modes.
func (s *session) options() []sdk.SessionConfigOption {
	var modes, models sdk.SessionConfigSelectOptionsUngrouped
	state := s.modes()
	for _, mode := range state.AvailableModes {
		modes = append(modes, sdk.SessionConfigSelectOption{Value: sdk.SessionConfigValueId(mode.Id), Name: mode.Name, Description: mode.Description})
	}
	s.modelsMu.Lock()
	defer s.modelsMu.Unlock()
	for _, model := range s.models {
		models = append(models, sdk.SessionConfigSelectOption{Value: sdk.SessionConfigValueId(model.Name), Name: model.Name, Description: &model.About})
	}
	return []sdk.SessionConfigOption{
		{Select: &sdk.SessionConfigOptionSelect{
			Id: modeOption, Name: "Mode", Category: new(sdk.SessionConfigOptionCategoryMode),
			CurrentValue: sdk.SessionConfigValueId(state.CurrentModeId), Options: sdk.SessionConfigSelectOptions{Ungrouped: &modes},
		}},
		{Select: &sdk.SessionConfigOptionSelect{
			Id: modelOption, Name: "Model", Category: new(sdk.SessionConfigOptionCategoryModel),
			CurrentValue: models[0].Value, Options: sdk.SessionConfigSelectOptions{Ungrouped: &models},
		}},
	}
}

func (s *server) SetSessionMode(_ context.Context, request sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	session, err := s.session(request.SessionId)
	if err == nil {
		err = session.setMode(string(request.ModeId))
	}
	return sdk.SetSessionModeResponse{}, err
}

func (s *server) SetSessionConfigOption(ctx context.Context, request sdk.SetSessionConfigOptionRequest) (response sdk.SetSessionConfigOptionResponse, _ error) {
	choice := request.ValueId
	if choice == nil || choice.ConfigId != modeOption && choice.ConfigId != modelOption {
		return response, invalid("the options are %s and %s, and each takes one of its listed values", modeOption, modelOption)
	}
	session, err := s.session(choice.SessionId)
	if err != nil {
		return response, err
	}
	if choice.ConfigId == modeOption {
		err = session.setMode(string(choice.Value))
	} else {
		err = session.setModel(ctx, string(choice.Value))
	}
	return sdk.SetSessionConfigOptionResponse{ConfigOptions: session.options()}, failure(err)
}

func (s *session) setMode(mode string) error {
	if mode != modeDefault && mode != modeYolo {
		return invalid("there is no mode %q; the modes are %s and %s", mode, modeDefault, modeYolo)
	}
	// The running turn would not start to ask, though the editor showed that it does.
	if mode == modeDefault && s.chat.Unasked() {
		if !s.working.TryLock() {
			return invalid("a turn is running in YOLO: stop it, then change the mode")
		}
		defer s.working.Unlock()
	}
	s.chat.SetUnasked(mode == modeYolo)
	return nil
}

func (s *session) setModel(ctx context.Context, name string) error {
	if !s.working.TryLock() {
		return invalid("a turn is running: wait for it or stop it, then change the model")
	}
	defer s.working.Unlock()
	if err := s.life.Err(); err != nil {
		return err
	}
	if !slices.ContainsFunc(s.models, func(model profile.ModelOption) bool { return model.Name == name }) {
		return invalid("%q is not among the listed models; send /model NAME to use another", name)
	}
	defer s.listModels(ctx)
	return s.chat.Send(ctx, agent.Input{Caller: s.caller, Text: "/model " + name}, func(turn.Event) {})
}

// listModels is for whoever holds working, so that such a one may read models without the other lock.
func (s *session) listModels(ctx context.Context) {
	models := s.chat.Models(ctx)
	s.modelsMu.Lock()
	defer s.modelsMu.Unlock()
	s.models = models
}
