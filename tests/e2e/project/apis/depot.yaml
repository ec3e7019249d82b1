openapi: 3.1.0
info: {title: Depot, version: "1"}
paths:
  /parcels/{id}/label:
    parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
    get:
      operationId: getLabel
      summary: Fetch a parcel's label
    put:
      operationId: replaceLabel
      summary: Replace a parcel's label
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema: {type: object, properties: {label: {type: string, format: binary}, note: {type: string}}}
