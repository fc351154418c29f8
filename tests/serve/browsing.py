"""Short ways to use a page as a person does: by the names that it shows."""

MARKUP = 'My dog is </p></textarea>"><img src=x onerror=alert(1)><script>alert(1)</script> {{ 7 * 7 }}'


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=name, exact=True).first.click()


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def row(page, text):
    return page.get_by_role("listitem").filter(has_text=text)


def delete(item, noun):
    press(item, f"Delete this {noun}")
    press(item.get_by_role("alertdialog"), f"Delete {noun}")


def submit(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def tab_to(page, name):
    """By the keyboard alone."""
    focused = "document.activeElement.ariaLabel ?? document.activeElement.innerText"
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate(focused) == name:
            return
    raise AssertionError(f"Tab never reaches {name!r}")
