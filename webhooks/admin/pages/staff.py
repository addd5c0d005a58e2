"""Who can log in. Only superusers manage users and groups."""

from typing import Any, ClassVar

from axes.models import AccessAttempt
from axes.utils import reset
from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest

from merchants import audit
from webhooks.admin import display, groups
from webhooks.admin.actions import Action, Done
from webhooks.admin.audited import Audited
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.forms.editing import Editing
from webhooks.support import wording


def _is_last_superuser(user: User | None) -> bool:
    superusers = User.objects.filter(is_superuser=True, is_staff=True, is_active=True)
    return user is not None and list(superusers[:2]) == [user]


class UserForm(Editing, UserChangeForm):  # type: ignore[type-arg]
    def clean(self) -> None:
        super().clean()
        if _is_last_superuser(self.instance):
            for name in ("is_active", "is_staff", "is_superuser"):
                if not self.cleaned_data.get(name):
                    self.add_error(name, "This is the last superuser. Make another one first.")


class GroupForm(Editing, forms.ModelForm):  # type: ignore[type-arg]
    pass


@admin.register(User, site=desk)
class UserAdmin(Audited, auth.UserAdmin):  # type: ignore[type-arg]
    noun = "user"
    form = UserForm
    filter_horizontal = ()
    menu_order = 4
    list_display = ("username", "email", "member_of", "standing", "last_seen")
    list_filter = ()
    actions = None
    readonly_fields = ("last_login", "date_joined")
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "groups")}),)

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return super().has_delete_permission(request) and not _is_last_superuser(obj)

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

    @admin.display(description="Status")
    def standing(self, user: User) -> str:
        if not (user.is_active and user.is_staff):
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
