package envtest

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
)

const group = "envtest.example.com"

// Timer is version v1 of the kind in testdata/timers.yaml, and the one that is stored.
type Timer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Seconds int `json:"seconds,omitempty"`
	} `json:"spec"`
	Status TimerStatus `json:"status"`
}

type TimerStatus struct {
	Armed bool `json:"armed,omitempty"`
}

type TimerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Timer `json:"items"`
}

// MinuteTimer is version v2.
type MinuteTimer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Minutes int `json:"minutes,omitempty"`
	} `json:"spec"`
	Status TimerStatus `json:"status"`
}

func addTimers(scheme *runtime.Scheme) {
	v1, v2 := schema.GroupVersion{Group: group, Version: "v1"}, schema.GroupVersion{Group: group, Version: "v2"}
	scheme.AddKnownTypes(v1, &Timer{}, &TimerList{})
	scheme.AddKnownTypeWithName(v2.WithKind("Timer"), &MinuteTimer{})
	metav1.AddToGroupVersion(scheme, v1)
	metav1.AddToGroupVersion(scheme, v2)
}

func (*Timer) Hub() {}

func (t *MinuteTimer) ConvertTo(hub conversion.Hub) error {
	to := hub.(*Timer)
	to.ObjectMeta, to.Spec.Seconds, to.Status = t.ObjectMeta, t.Spec.Minutes*60, t.Status
	return nil
}

func (t *MinuteTimer) ConvertFrom(hub conversion.Hub) error {
	from := hub.(*Timer)
	t.ObjectMeta, t.Spec.Minutes, t.Status = from.ObjectMeta, from.Spec.Seconds/60, from.Status
	return nil
}

func (t *Timer) DeepCopyObject() runtime.Object {
	copied := *t
	t.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

func (t *MinuteTimer) DeepCopyObject() runtime.Object {
	copied := *t
	t.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

func (l *TimerList) DeepCopyObject() runtime.Object {
	copied := &TimerList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, timer := range l.Items {
		copied.Items = append(copied.Items, *timer.DeepCopyObject().(*Timer))
	}
	return copied
}
