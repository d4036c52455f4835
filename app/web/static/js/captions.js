// What this tab remembers of the jobs and studies that it submitted: a line on what each one fits.

export const caption = (id) => sessionStorage.getItem(`dualgap-caption-${id}`);

export const setCaption = (id, text) => sessionStorage.setItem(`dualgap-caption-${id}`, text);
