package socket

import "context"

// Admission is what a listener and a protocol tell each other about a connection.
type Admission struct {
	// Refusal, unless nil, is why the protocol must turn the client away as soon as it can say so.
	Refusal error
	// SetKnown, unless nil, is told whether the client has logged in. One that has not may have to make way for others.
	SetKnown func(known bool)
}

type admissionKey struct{}

// WithAdmission returns the context of a connection that a listener has taken.
func WithAdmission(ctx context.Context, a Admission) context.Context {
	return context.WithValue(ctx, admissionKey{}, a)
}

// AdmissionOf returns the admission of a connection's context. Without one, the client is welcome.
func AdmissionOf(ctx context.Context) Admission {
	a, _ := ctx.Value(admissionKey{}).(Admission)
	if a.SetKnown == nil {
		a.SetKnown = func(bool) {}
	}
	return a
}
