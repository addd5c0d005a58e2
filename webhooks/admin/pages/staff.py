"""Who can log in. Only superusers manage users and groups."""

from typing import Any, ClassVar

from axes.models import AccessAttempt
from axes.utils import reset
from django import forms
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.contrib.auth import admin as auth
from django.contrib.auth.forms import AdminPasswordChangeForm, UserChangeForm
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest

from merchants import audit
from webhooks.admin import display, groups
from webhooks.admin.actions import Action, Done
from webhooks.admin.audited import Audited, one_at_a_time
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.contract.refusals import Conflict
from webhooks.forms.editing import Editing
from webhooks.staff import accounts, second_factor
from webhooks.support import wording

_LAST_SUPERUSER = "This is the last superuser who can log in. Make another one first."
# The identity provider sets these for its users.
_FROM_PROVIDER = ("username", "email", "is_superuser", "groups")


class UserForm(Editing, UserChangeForm):  # type: ignore[type-arg]
    def clean(self) -> None:
        super().clean()
        if not accounts.is_last_superuser(self.instance):
            return
        for name in ("is_active", "is_staff", "is_superuser"):
            if name in self.fields and not self.cleaned_data.get(name):
                self.add_error(name, _LAST_SUPERUSER)
        name = self.cleaned_data.get("username", "")
        if name and not accounts.is_password_allowed_for(name):
            reason = "WEBHOOKS_EMERGENCY_ACCOUNTS does not have that name."
            self.add_error("username", f"{reason} {_LAST_SUPERUSER}")


class PasswordForm(AdminPasswordChangeForm):  # type: ignore[type-arg]
    def clean(self) -> None:
        super().clean()
        if not self.cleaned_data["set_usable_password"] and accounts.is_last_superuser(self.user):
            self.add_error("usable_password", _LAST_SUPERUSER)


class GroupForm(Editing, forms.ModelForm):  # type: ignore[type-arg]
    pass


@admin.register(User, site=desk)
class UserAdmin(Audited, auth.UserAdmin):  # type: ignore[type-arg]
    noun = "user"
    form = UserForm
    change_password_form = PasswordForm
    filter_horizontal = ()
    menu_order = 4
    list_display = ("username", "email", "member_of", "logs_in_with", "standing", "last_seen")
    list_filter = ()
    actions = None
    readonly_fields = ("last_login", "date_joined")
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "groups")}),)

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).select_related("identity").prefetch_related("groups")

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        if obj is None or not accounts.is_from_provider(obj):
            return super().get_fieldsets(request, obj)
        note = "The email, the groups and being a superuser come from the provider at each login."
        fields = ("at_provider", *_FROM_PROVIDER, "is_active", "is_staff", *self.readonly_fields)
        return ((None, {"fields": fields, "description": note}),)

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> Any:
        if obj is None or not accounts.is_from_provider(obj):
            return self.readonly_fields
        return ("at_provider", *_FROM_PROVIDER, *self.readonly_fields)

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> Any:
        with one_at_a_time(request):
            user = self.get_object(request, unquote(id))
            if user and accounts.is_from_provider(user) and self.has_change_permission(request):
                raise Conflict(f"{user} uses single sign-on, and cannot have a password.")
            return super().user_change_password(request, id, form_url)

    def construct_change_message(
        self, request: HttpRequest, form: Any, formsets: Any, add: bool = False
    ) -> Any:
        # Django's form reports no change when it disables a password.
        if isinstance(form, PasswordForm) and not form.user.has_usable_password():
            return {"password": "disabled"}
        return super().construct_change_message(request, form, formsets, add)

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return super().has_delete_permission(request) and not accounts.is_last_superuser(obj)

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name == "groups":
            options |= {"widget": forms.CheckboxSelectMultiple, "help_text": ""}
        return super().formfield_for_manytomany(db_field, request, **options)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        # Staff are the only users there are.
        obj.is_staff |= not change
        super().save_model(request, obj, form, change)

    def member_of(self, user: User) -> str:
        return ", ".join(group.name for group in user.groups.all())

    @admin.display(description="Single sign-on")
    def at_provider(self, user: User) -> str:
        return str(user.identity)

    def logs_in_with(self, user: User) -> str:
        if accounts.is_from_provider(user):
            return "Single sign-on"
        if not user.has_usable_password():
            return "Nothing"
        return "Password and code" if second_factor.of(user) else "Password"

    @admin.display(description="Status")
    def standing(self, user: User) -> str:
        if not accounts.can_sign_in(user):
            return wording.badge("Cannot log in")
        return wording.badge("Superuser" if user.is_superuser else "Active", "good")

    @admin.display(description="Last login", ordering="last_login")
    def last_seen(self, user: User) -> str:
        return wording.moment(user.last_login)


def _installed(group: Group | None) -> bool:
    return group is not None and group.name in groups.GROUPS


@admin.register(Group, site=desk)
class GroupAdmin(Audited, auth.GroupAdmin):
    """The installed groups are read-only, since the next release would undo a change."""

    noun = "group"
    form = GroupForm
    filter_horizontal = ()
    menu_order = 5
    actions = None

    def get_fields(self, request: HttpRequest, obj: Group | None = None) -> Any:
        return ("name", "its_members") if _installed(obj) else super().get_fields(request, obj)

    @admin.display(description="Permissions")
    def its_members(self, group: Group) -> str:
        return display.lines(group.permissions.order_by("name").values_list("name", flat=True))

    def has_change_permission(self, request: HttpRequest, obj: Group | None = None) -> bool:
        return super().has_change_permission(request) and not _installed(obj)

    def has_delete_permission(self, request: HttpRequest, obj: Group | None = None) -> bool:
        return super().has_delete_permission(request) and not _installed(obj)


@admin.register(AccessAttempt, site=desk)
class FailedLoginAdmin(RecordAdmin[AccessAttempt]):
    section = "Administration"
    menu_order = 6
    title = "Failed logins"
    intro = "Too many wrong passwords lock a user name for a while."
    list_display = ("user", "failures_since_start", "ip_address", "attempt_time")
    fields = ("username", "failures_since_start", "ip_address", "user_agent", "attempt_time")
    labels: ClassVar = {
        "failures_since_start": "Wrong passwords",
        "ip_address": "IP address",
        "user_agent": "Browser",
        "attempt_time": "Last try",
    }

    def heading(self, attempt: AccessAttempt) -> str:
        return f"Failed logins as {attempt.username}"

    @Action("Unlock", "axes.delete_accessattempt", when=lambda attempt: attempt.username)
    def unlock(self, actor: audit.Actor, attempt: AccessAttempt) -> Done:
        reset(username=attempt.username)
        audit.record(actor, "user.unlocked", attempt.username, None)
        return Done(f"{attempt.username} can log in again.", AccessAttempt)

    def user(self, attempt: AccessAttempt) -> str:
        return display.link(attempt, attempt.username)
