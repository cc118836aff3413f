package envtest

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// operator keeps a ConfigMap for each Timer, and defaults and validates Timers.
type operator struct{ client.Client }

func setUpOperator(manager ctrl.Manager) error {
	o := operator{manager.GetClient()}
	return errors.Join(
		ctrl.NewControllerManagedBy(manager).For(&Timer{}).Owns(&corev1.ConfigMap{}).Complete(o),
		ctrl.NewWebhookManagedBy(manager).For(&Timer{}).WithDefaulter(o).WithValidator(o).Complete(),
	)
}

func (o operator) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	timer := &Timer{}
	if err := o.Get(ctx, request.NamespacedName, timer); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	alarm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: timer.Namespace, Name: timer.Name}}
	own := func() error { return controllerutil.SetControllerReference(timer, alarm, o.Scheme()) }
	if _, err := controllerutil.CreateOrUpdate(ctx, o, alarm, own); err != nil {
		return ctrl.Result{}, err
	}
	timer.Status.Armed = true
	return ctrl.Result{}, o.Status().Update(ctx, timer)
}

func (operator) Default(_ context.Context, object runtime.Object) error {
	if timer := object.(*Timer); timer.Spec.Seconds == 0 {
		timer.Spec.Seconds = 60
	}
	return nil
}

func (operator) ValidateCreate(_ context.Context, object runtime.Object) (admission.Warnings, error) {
	if object.(*Timer).Spec.Seconds > 3600 {
		return nil, errors.New("a timer runs for at most an hour")
	}
	return nil, nil
}

func (o operator) ValidateUpdate(ctx context.Context, _, object runtime.Object) (admission.Warnings, error) {
	return o.ValidateCreate(ctx, object)
}

func (operator) ValidateDelete(context.Context, runtime.Object) (admission.Warnings, error) {
	return nil, nil
}
