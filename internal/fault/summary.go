package fault

import "errors"

// Refuser says what has caused a refusal. Scripts match on it.
type Refuser string

// The causes of a refusal.
const (
	// ByRule is a rule, a policy or a limit. Nobody was asked.
	ByRule Refuser = "rule"
	// ByPerson is an answer.
	ByPerson Refuser = "person"
	// ByNobody is a question that got no answer.
	ByNobody Refuser = "nobody"
)

// By returns a copy of e that says what has refused.
func (e *Error) By(refuser Refuser) *Error {
	return &Error{code: e.code, cause: e.cause, hint: e.hint, by: refuser}
}

// RefuserOf returns the outermost refuser in err. A refusal that names none is a rule's, and other errors have none.
func RefuserOf(err error) Refuser {
	for e, ok := errors.AsType[*Error](err); ok; e, ok = errors.AsType[*Error](e.cause) {
		if e.by != "" {
			return e.by
		}
	}
	if CodeOf(err) == Refused {
		return ByRule
	}
	return ""
}

// Summary is a failure as data. Its JSON is a contract.
type Summary struct {
	Code      Code    `json:"code"`
	Message   string  `json:"message"`
	Hint      string  `json:"hint"`
	RefusedBy Refuser `json:"refused_by,omitempty"`
}

// Summarize returns nil for no failure.
func Summarize(err error) *Summary {
	if err == nil {
		return nil
	}
	return &Summary{CodeOf(err), err.Error(), HintOf(err), RefuserOf(err)}
}

// Err is the reverse of Summarize.
func (s *Summary) Err() error {
	if s == nil {
		return nil
	}
	return &Error{code: s.Code, cause: errors.New(s.Message), hint: s.Hint, by: s.RefusedBy}
}
