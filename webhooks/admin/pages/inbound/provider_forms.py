"""The pages on which staff change a provider, its keys and its rules."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.decorators import method_decorator
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from merchants import audit
from webhooks.admin import form_pages
from webhooks.admin.actions import Done, Page
from webhooks.admin.form_pages import posted
from webhooks.admin.pages.inbound.forms import KeyForm, ProviderForm, RuleForm
from webhooks.contract.refusals import Refusal
from webhooks.forms import errors
from webhooks.inbound import keyring, providers, trials
from webhooks.inbound.models import Key, Provider, Rule

PERMISSION = "inbound.change_provider"
_RULE_PAGE = "desk/inbound/rule.html"


class ProviderForms:
    @Page("new/", PERMISSION, "Add a provider…")
    def new(self, request: HttpRequest) -> HttpResponse:
        form = ProviderForm(posted(request))
        return form_pages.ask(
            request,
            form,
            lambda actor: Done("The provider is added.", providers.save(form.instance, actor)),
            Provider,
            title="Add a provider",
        )

    @Page("<int:id>/settings/", PERMISSION)
    def change_settings(self, request: HttpRequest, id: int) -> HttpResponse:
        with form_pages.locked(request, get_object_or_404(Provider, id=id)) as provider:
            return form_pages.ask(
                request,
                ProviderForm(posted(request), instance=provider),
                lambda actor: Done("The settings are saved.", providers.save(provider, actor)),
                provider,
                title="Change settings",
            )

    @Page("<int:id>/keys/new/", PERMISSION)
    @method_decorator(sensitive_post_parameters())
    @sensitive_variables()
    def add_key(self, request: HttpRequest, id: int) -> HttpResponse:
        provider = get_object_or_404(Provider, id=id)
        form = KeyForm(provider, posted(request))

        def add(actor: audit.Actor) -> Done:
            keyring.add(provider, actor=actor, **form.cleaned_data)
            return Done("The key is now the current one.")

        return form_pages.ask(request, form, add, provider, title="Add a key")

    @Page("<int:id>/keys/<int:key>/retire/", PERMISSION)
    def retire_key(self, request: HttpRequest, id: int, key: int) -> HttpResponse:
        retiring = get_object_or_404(Key, provider=id, id=key)

        def retire(actor: audit.Actor) -> Done:
            keyring.retire(retiring, actor)
            return Done(f"{retiring} is retired.")

        return form_pages.ask(
            request,
            forms.Form(posted(request)),
            retire,
            retiring.provider,
            title="Retire the key",
            question=f"The key “{retiring}” will be erased, and what is signed with it will be "
            "refused. This cannot be undone.",
            dangerous=True,
        )

    @Page("<int:id>/rules/new/", PERMISSION)
    def add_rule(self, request: HttpRequest, id: int) -> HttpResponse:
        provider = get_object_or_404(Provider, id=id)
        taken = provider.rules.filter(event_type=providers.STRIPE_RULE["event_type"]).exists()
        if provider.scheme != "stripe" or taken:
            return _edit_rule(request, Rule(provider=provider), title="Add a rule")
        question = "This is a ready rule for Stripe's successful payments. Change it as you need."
        ready = Rule(provider=provider, **providers.STRIPE_RULE)
        return _edit_rule(request, ready, title="Add a rule", question=question)

    @Page("<int:id>/rules/<int:rule>/", PERMISSION)
    def change_rule(self, request: HttpRequest, id: int, rule: int) -> HttpResponse:
        with form_pages.locked(request, get_object_or_404(Rule, provider=id, id=rule)) as stored:
            return _edit_rule(request, stored, title="Change the rule")

    @Page("<int:id>/rules/<int:rule>/remove/", PERMISSION)
    def remove_rule(self, request: HttpRequest, id: int, rule: int) -> HttpResponse:
        stored = get_object_or_404(Rule, provider=id, id=rule)

        def remove(actor: audit.Actor) -> Done:
            providers.remove_rule(stored, actor)
            return Done("The rule is removed.")

        return form_pages.ask(
            request,
            forms.Form(posted(request)),
            remove,
            stored.provider,
            title="Remove the rule",
            question=f"Unless another rule matches, {stored.event_type} will be acknowledged and "
            "ignored, and the provider will not send those events again.",
            dangerous=True,
        )


def _edit_rule(request: HttpRequest, rule: Rule, **context: str) -> HttpResponse:
    """A pasted event is tried first, so a rule that it does not fit is not saved."""
    form, trial = RuleForm(posted(request), instance=rule), None
    if form.is_valid() and (sample := form.cleaned_data["sample"]):
        try:
            trial = trials.run(rule, sample.encode())
        except Refusal as refusal:
            errors.add(form, refusal)
    if form.trying:
        return form_pages.show(
            request, _RULE_PAGE, rule.provider, form=form, trial=trial, **context
        )
    return form_pages.ask(
        request,
        form,
        lambda actor: Done("The rule is saved.", providers.save_rule(rule, actor).provider),
        rule.provider,
        _RULE_PAGE,
        **context,
    )
