"""Signing in with a key, and out again."""

import re

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm
from wtforms import PasswordField, ValidationError
from wtforms.validators import DataRequired

from cogdx_service.console import sessions
from cogdx_service.http import access
from cogdx_service.store import keys

blueprint = Blueprint("signing_in", __name__)

# A browser takes both //host and /\host for another site, and drops white space before it looks.
_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")


class SignInForm(FlaskForm):
    key = PasswordField("Your key", [DataRequired("Paste your key.")], render_kw={"autocomplete": "current-password"})

    @property
    def digest(self) -> str:
        return keys.digest(self.key.data.strip())

    def validate_key(self, _: PasswordField) -> None:
        if not (holder := access.key_holder(self.digest)):
            raise ValidationError("That key is not known, or has been revoked. Check that you copied all of it.")
        if holder.scope != "full":
            raise ValidationError(f'That key is for a program: its scope is "{holder.scope}". Ask for a full key.')


@blueprint.route("/sign-in", methods=["GET", "POST"])
@access.public
def sign_in() -> ResponseReturnValue:
    form = SignInForm()
    if form.validate_on_submit():
        sessions.begin(form.digest)
    elif form.errors or not g.caller:
        return render_template("sign_in.html", form=form), 422 if form.errors else 200
    wanted = request.args.get("next", "")
    return redirect(wanted if _OWN_ADDRESS.fullmatch(wanted) else url_for("home.start"), 303)


@blueprint.post("/sign-out")
@access.public
def sign_out() -> ResponseReturnValue:
    sessions.end()
    flash("You are signed out.", "good")
    return redirect(url_for(".sign_in"), 303)
